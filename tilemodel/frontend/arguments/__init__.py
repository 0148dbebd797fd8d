"""Where a kernel's arguments come from when nobody types them: comments, the file's own calls, and guesses."""
