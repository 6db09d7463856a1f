apiVersion: v2
name: plain
version: 1.0.0
appVersion: v7
