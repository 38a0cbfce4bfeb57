"""Speciation, selection and the ask/tell loop."""
