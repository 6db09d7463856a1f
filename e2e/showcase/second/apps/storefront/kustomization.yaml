resources: [../../base]
namespace: shop
namePrefix: storefront-
labels: [{pairs: {app: storefront}, includeSelectors: true}]
images: [{name: app, newName: storefront, newTag: "5.3.0"}]
replicas: [{name: app, count: 3}]
