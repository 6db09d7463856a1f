apiVersion: v2
name: unused
version: 1.0.0
