"""The converters of the built-in stages. Each follows its stage's `output` step by step."""
