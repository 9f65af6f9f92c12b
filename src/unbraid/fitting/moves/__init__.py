"""Changes that EM cannot make by climbing. They only propose."""
