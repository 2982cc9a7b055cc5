# torchface's and Hydra's notes, and other libraries' warnings, as plain lines on the terminal.
version: 1
formatters:
  plain:
    format: "%(message)s"
handlers:
  console:
    class: logging.StreamHandler
    formatter: plain
    stream: ext://sys.stderr
root:
  level: WARNING
  handlers: [console]
loggers:
  torchface:
    level: INFO
  hydra:
    level: INFO
  hydra_plugins:
    level: INFO
disable_existing_loggers: false
