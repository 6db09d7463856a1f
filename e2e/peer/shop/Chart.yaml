apiVersion: v2
name: shop
version: 1.0.0
appVersion: "7.1"
description: Has <most> of what a record can hold & a digest covers
type: application
kubeVersion: ">=1.20.0-0"
home: https://shop.example.com
icon: https://shop.example.com/icon.png
sources: [https://git.example.com/shop]
keywords: [shop, café]
maintainers: [{name: shop, email: shop@example.com, url: "https://shop.example.com/?a&b"}]
annotations: {b: "2", a10: "two\nlines", a2: ""}
dependencies:
  - name: cache
    version: 1.x
    alias: store
    condition: store.enabled
    tags: [backing]
    import-values: [{child: shared, parent: imported}]
  - {name: unused, version: 1.0.0, condition: unused.enabled}
