resources: [../../base]
namespace: shop
namePrefix: gateway-
labels: [{pairs: {app: gateway}, includeSelectors: true}]
images: [{name: app, newName: gateway, newTag: "1.4.2"}]
