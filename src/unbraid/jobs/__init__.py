"""What the API and the workers share: settings, logs, and the store in Redis."""
