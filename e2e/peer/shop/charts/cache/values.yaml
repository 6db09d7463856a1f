shared: {port: 6379}
