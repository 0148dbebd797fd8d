"""Which tiles TileLang's carver suggests for an operator. The files cited are under tilelang/carver/roller/."""
