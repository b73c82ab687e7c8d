"""Background work. Only this package knows that DBOS runs it."""
