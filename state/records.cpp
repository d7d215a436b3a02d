#include "state/records.h"

#include <nlohmann/json.hpp>

namespace qrmd {
namespace {

using Json = nlohmann::json;

template <class Owner, class Value>
struct Field {
  const char* name;
  Value Owner::* member;
};
template <class Owner, class Value>
Field(const char*, Value Owner::*) -> Field<Owner, Value>;

// One list for each type serves both reading and writing.
template <class T>
constexpr auto fields = nullptr;

template <>
constexpr auto fields<Rules> = std::tuple{Field{"class", &Rules::qos},
                                          Field{"binding", &Rules::binding},
                                          Field{"ownership", &Rules::ownership},
                                          Field{"pool", &Rules::pool},
                                          Field{"sharesNode", &Rules::shares_node},
                                          Field{"confinedTo", &Rules::confined_to},
                                          Field{"nodes", &Rules::nodes},
                                          Field{"nodeCount", &Rules::node_count},
                                          Field{"cpus", &Rules::cpus},
                                          Field{"l3Domains", &Rules::l3_domains},
                                          Field{"wholeCpusOnly", &Rules::whole_cpus_only},
                                          Field{"lendsCpus", &Rules::lends_cpus},
                                          Field{"coreUse", &Rules::core_use},
                                          Field{"evenNodes", &Rules::even_nodes},
                                          Field{"fewestSockets", &Rules::fewest_sockets},
                                          Field{"apart", &Rules::apart},
                                          Field{"topologyPolicy", &Rules::topology_policy},
                                          Field{"topologyScope", &Rules::topology_scope}};
template <>
constexpr auto fields<Traits> = std::tuple{
    Field{"priority", &Traits::priority}, Field{"tolerance", &Traits::suppression_tolerance},
    Field{"labels", &Traits::labels}, Field{"enhancements", &Traits::enhancements}};
template <>
constexpr auto fields<Requests> =
    std::tuple{Field{"cpu", &Requests::cpu}, Field{"memory", &Requests::memory}};
template <>
constexpr auto fields<PodIntent> =
    std::tuple{Field{"uid", &PodIntent::uid},       Field{"namespace", &PodIntent::name_space},
               Field{"name", &PodIntent::name},     Field{"rules", &PodIntent::rules},
               Field{"traits", &PodIntent::traits}, Field{"total", &PodIntent::total}};
template <>
constexpr auto fields<Container> =
    std::tuple{Field{"name", &Container::name},         Field{"role", &Container::role},
               Field{"index", &Container::index},       Field{"requests", &Container::requests},
               Field{"standing", &Container::standing}, Field{"hindrance", &Container::hindrance},
               Field{"claims", &Container::claims}};
template <>
constexpr auto fields<CpuGrant> =
    std::tuple{Field{"owner", &CpuGrant::owner},     Field{"class", &CpuGrant::qos},
               Field{"request", &CpuGrant::request}, Field{"nodes", &CpuGrant::nodes},
               Field{"cpus", &CpuGrant::cpus},       Field{"original", &CpuGrant::original}};
template <>
constexpr auto fields<MemoryGrant> =
    std::tuple{Field{"owner", &MemoryGrant::owner}, Field{"class", &MemoryGrant::qos},
               Field{"request", &MemoryGrant::request}, Field{"nodes", &MemoryGrant::nodes},
               Field{"charges", &MemoryGrant::charges}};
template <>
constexpr auto fields<Pod> = std::tuple{Field{"intent", &Pod::intent},
                                        Field{"serial", &Pod::serial},
                                        Field{"admitted", &Pod::admitted},
                                        Field{"containers", &Pod::containers},
                                        Field{"cpu", &Pod::cpu},
                                        Field{"memory", &Pod::memory},
                                        Field{"memoryLimits", &Pod::memory_limits}};
template <>
constexpr auto fields<DomainShare> =
    std::tuple{Field{"among", &DomainShare::among},   Field{"cpus", &DomainShare::cpus},
               Field{"whole", &DomainShare::whole},   Field{"request", &DomainShare::request},
               Field{"device", &DomainShare::device}, Field{"shareId", &DomainShare::share_id}};
template <>
constexpr auto fields<ResourceClaim> = std::tuple{
    Field{"uid", &ResourceClaim::uid},       Field{"namespace", &ResourceClaim::name_space},
    Field{"name", &ResourceClaim::name},     Field{"pods", &ResourceClaim::pods},
    Field{"shares", &ResourceClaim::shares}, Field{"cpus", &ResourceClaim::cpus}};
template <>
constexpr auto fields<PoolId> =
    std::tuple{Field{"name", &PoolId::name}, Field{"node", &PoolId::node}};
template <>
constexpr auto fields<ContainerId> =
    std::tuple{Field{"pod", &ContainerId::pod}, Field{"name", &ContainerId::name}};
template <>
constexpr auto fields<Pool::Advised> =
    std::tuple{Field{"cpus", &Pool::Advised::cpus}, Field{"requested", &Pool::Advised::requested}};
template <>
constexpr auto fields<Pool> =
    std::tuple{Field{"cpus", &Pool::cpus}, Field{"advised", &Pool::advised}};
template <>
constexpr auto fields<AdvisedLayout> =
    std::tuple{Field{"reclaim", &AdvisedLayout::reclaim}, Field{"lent", &AdvisedLayout::lent},
               Field{"moved", &AdvisedLayout::moved},
               Field{"overlaps", &AdvisedLayout::shared_overlaps_reclaimed}};
template <>
constexpr auto fields<Pools> =
    std::tuple{Field{"shared", &Pools::shared}, Field{"layout", &Pools::layout}};
template <>
constexpr auto fields<Figures> = std::tuple{Field{"cpuHeadroom", &Figures::cpu_headroom},
                                            Field{"memoryHeadroom", &Figures::memory_headroom},
                                            Field{"obtainable", &Figures::obtainable_memory}};
template <>
constexpr auto fields<Departures::Departure> = std::tuple{
    Field{"namespace", &Departures::Departure::name_space},
    Field{"name", &Departures::Departure::name}, Field{"at", &Departures::Departure::at}};
template <>
constexpr auto fields<Departures> =
    std::tuple{Field{"exclusive", &Departures::exclusive}, Field{"other", &Departures::other}};
template <>
constexpr auto fields<Tenure> = std::tuple{Field{"since", &Tenure::since}};

template <class T>
concept Record = !std::is_null_pointer_v<decltype(fields<T>)>;
template <class T>
concept IdList = requires { T::parse(""); };
template <class T>
concept Optional = requires(T value) { value.has_value(); };
template <class T>
concept Map = requires { typename T::mapped_type; };
template <class T>
concept List = std::same_as<T, std::vector<typename T::value_type>>;
template <class T>
concept Quantity = std::same_as<T, MilliCpu> || std::same_as<T, Bytes>;

template <class T>
Json write(const T& value) {
  if constexpr (Record<T>) {
    static const T defaults{};
    Json object = Json::object();
    const auto put = [&](const auto& field) {
      if (value.*field.member != defaults.*field.member) {
        object[field.name] = write(value.*field.member);
      }
    };
    std::apply([&](const auto&... field) { (put(field), ...); }, fields<T>);
    return object;
  } else if constexpr (Map<T> || List<T>) {
    Json array = Json::array();
    for (const auto& item : value) {
      if constexpr (Map<T>) {
        array.push_back(Json::array_t{write(item.first), write(item.second)});
      } else {
        array.push_back(write(item));
      }
    }
    return array;
  } else if constexpr (Optional<T>) {
    return write(*value);
  } else if constexpr (Quantity<T>) {
    return value.value;
  } else if constexpr (std::same_as<T, Time>) {
    return value.time_since_epoch().count();
  } else if constexpr (Printable<T>) {
    return to_string(value);
  } else {
    return value;
  }
}

template <class T>
T read(const Json& json) {
  T value{};
  if constexpr (Record<T>) {
    const auto& object = json.get_ref<const Json::object_t&>();
    const auto get = [&]<class Value>(const Field<T, Value>& field) {
      const auto found = object.find(field.name);
      if (found != object.end()) value.*field.member = read<Value>(found->second);
    };
    std::apply([&](const auto&... field) { (get(field), ...); }, fields<T>);
  } else if constexpr (Map<T>) {
    for (const auto& pair : json) {
      value.emplace(read<typename T::key_type>(pair.at(0)),
                    read<typename T::mapped_type>(pair.at(1)));
    }
  } else if constexpr (List<T>) {
    for (const auto& item : json) value.push_back(read<typename T::value_type>(item));
  } else if constexpr (Optional<T>) {
    value = read<typename T::value_type>(json);
  } else if constexpr (Quantity<T>) {
    json.get_to(value.value);
  } else if constexpr (std::same_as<T, Time>) {
    value += std::chrono::seconds{json.get<std::int64_t>()};
  } else if constexpr (std::same_as<T, PodUid> || std::same_as<T, ClaimUid>) {
    json.get_to(value.text);
  } else if constexpr (IdList<T>) {
    value = T::parse(json.get_ref<const std::string&>()).value();
  } else if constexpr (Named<T>) {
    value = from_name<T>(json.get_ref<const std::string&>()).value();
  } else {
    json.get_to(value);
  }
  return value;
}

}  // namespace

template <class Part>
std::string to_record(const Part& part) {
  return write(part).dump();
}

template <class Part>
Part from_record(std::string_view text) {
  return read<Part>(Json::parse(text));
}

template std::string to_record(const Pod&);
template std::string to_record(const ResourceClaim&);
template std::string to_record(const Pools&);
template std::string to_record(const Figures&);
template std::string to_record(const ByNode<Departures>&);
template std::string to_record(const Tenure&);
template Pod from_record(std::string_view);
template ResourceClaim from_record(std::string_view);
template Pools from_record(std::string_view);
template Figures from_record(std::string_view);
template ByNode<Departures> from_record(std::string_view);
template Tenure from_record(std::string_view);

}  // namespace qrmd
