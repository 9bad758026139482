# The conformance scenarios that need what this server does not declare.
server:
  # Logging is not declared, and 2026-07-28 deprecates it.
  - logging-set-level
  - tools-call-with-logging
  # The server never asks the client's model for anything.
  - tools-call-sampling
  # The server never asks the user: a prompt in the editor comes back as data.
  - tools-call-elicitation
  - elicitation-sep1034-defaults
  - elicitation-sep1330-enums
