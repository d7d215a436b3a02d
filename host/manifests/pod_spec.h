#pragma once

#include "host/manifests/manifests.h"
#include "host/yaml/yaml.h"

namespace qrmd {

// Reads the labels, annotations and spec of a Pod or a pod template. Throws a YamlFault.
ManifestPod read_pod(const Yaml& pod);

// A name of a pod, namespace or container.
std::string read_name(const Yaml& name, std::string_view what);

}  // namespace qrmd
