#pragma once

#include "reactors/kubernetes/api_caller.h"
