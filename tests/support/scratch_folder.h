#pragma once

#include "host/scratch_folder.h"
