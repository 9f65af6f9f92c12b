"""A fit for people: its summary in words, its pictures and its report.

The methods of `Fit` are the way in. Matplotlib and Jinja load only when they are needed.
"""
