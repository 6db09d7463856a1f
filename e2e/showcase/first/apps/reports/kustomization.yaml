resources: [../../base]
namespace: shop
namePrefix: reports-
labels: [{pairs: {app: reports}, includeSelectors: true}]
images: [{name: app, newName: reports, newTag: "0.9.0"}]
