"""The least-squares fitter that serves every diffusion model."""
