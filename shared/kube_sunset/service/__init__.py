"""The use cases that the command line and the Lambda functions share."""
