# For a Deployment or StatefulSet that another chart owns, whose engine listens on port 8000.
form: patch

engine:
  port: 8000

settings:
  MODE: observe
