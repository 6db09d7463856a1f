resources: [../../base]
namespace: shop
namePrefix: database-
labels: [{pairs: {app: database}, includeSelectors: true}]
images: [{name: app, newName: database, newTag: "17"}]
