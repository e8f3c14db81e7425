"""Stages that choose among, or weight, the stages before them."""
