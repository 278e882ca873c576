"""From glosses as people write them to a plan. docs/notation.md is the reference."""
