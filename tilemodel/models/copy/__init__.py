"""Which instruction a T.copy becomes, and why."""
