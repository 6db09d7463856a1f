resources: [../../base]
namespace: shop
namePrefix: checkout-
labels: [{pairs: {app: checkout}, includeSelectors: true}]
images: [{name: app, newName: checkout, newTag: "2.8.1"}]
