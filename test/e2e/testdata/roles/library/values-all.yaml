{jobs: true, probe: {enabled: true}}
