"""The wiring of a cascade: its nodes, their checks, and what each is fed."""
