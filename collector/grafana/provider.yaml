apiVersion: 1
providers:
  - name: otelhooks
    folder: otelhooks
    type: file
    options: { path: /otelhooks/dashboards }
