jobs: false
probe:
  enabled: false
  resource: endpoints
