resources: [../../base, banner.yaml]
namespace: shop
namePrefix: storefront-
labels: [{pairs: {app: storefront}, includeSelectors: true}]
images: [{name: app, newName: storefront, newTag: "5.2.0"}]
