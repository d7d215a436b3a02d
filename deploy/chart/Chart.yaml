apiVersion: v2
name: qrmd
description: Gives each container the right CPUs and NUMA memory, and lends out what is idle
version: 0.1.0
appVersion: 0.1.0
