resources: [../../base]
namespace: shop
namePrefix: orders-
labels: [{pairs: {app: orders}, includeSelectors: true}]
images: [{name: app, newName: orders, newTag: "3.1.0"}]
