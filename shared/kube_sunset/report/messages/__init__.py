"""The published messages: their JSON, and how they read in e-mail and in Slack."""
