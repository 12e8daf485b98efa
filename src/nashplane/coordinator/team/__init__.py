"""One class whose rows are spread over several sites."""
