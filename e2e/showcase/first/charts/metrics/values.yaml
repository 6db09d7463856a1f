replicas: 2
retention: 1d
admin: {user: admin, password: ""}
