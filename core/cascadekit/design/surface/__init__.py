"""The quadratic response surface: its terms, its least squares and its ANOVA."""
