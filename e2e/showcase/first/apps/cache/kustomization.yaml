resources: [../../base]
namespace: shop
namePrefix: cache-
labels: [{pairs: {app: cache}, includeSelectors: true}]
images: [{name: app, newName: missing/cache, newTag: "8"}]
