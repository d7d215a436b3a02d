# For the scenarios that need more than a default install.
config:
  dra.domains: [8, 12]
  eviction: {rules: [rss-overuse], patience: 2s}
# Labelling the node "away" takes qrmd off it without uninstalling.
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms: [{matchExpressions: [{key: away, operator: DoesNotExist}]}]
