"""Running one attempt's job. Nothing here touches the database."""
