"""The wiring of a cascade: its nodes, their checks, edits and specs."""
