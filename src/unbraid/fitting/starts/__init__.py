"""First divisions of the rows among K components. They only propose."""
