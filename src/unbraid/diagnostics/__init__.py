"""The paper's assumptions, checked on the rows, and the warnings that follow."""
