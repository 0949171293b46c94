"""The expression language that pipeline parameters and ARM templates share."""
