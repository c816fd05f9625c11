"""Converts between Gymnasium's spaces and the arrays that learners use."""
