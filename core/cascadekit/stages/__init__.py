"""The contracts: what a stage, a feeder and a diffusion model must provide."""
