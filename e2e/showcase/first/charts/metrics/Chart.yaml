apiVersion: v2
name: metrics
version: 1.2.0
appVersion: 3.5.0
