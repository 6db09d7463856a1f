round: 0
broken: false
global: {region: north}
store: {enabled: true}
unused: {enabled: false}
