# The built-in filters of jq 1.6 that are neither jaq's own nor in natives.rs.
# A definition here hides one of jaq's that behaves differently.

def values: select(. != null);
def nulls: select(. == null);
def booleans: select(type == "boolean");
def numbers: select(type == "number");
def strings: select(type == "string");
def arrays: select(type == "array");
def objects: select(type == "object");
def iterables: arrays, objects;
def scalars: select(type != "array" and type != "object");
def isfinite: type == "number" and (isinfinite | not);

def paths: path(..) | select(length > 0);
def paths(predicate): path(.. | select(predicate)) | select(length > 0);
def leaf_paths: paths(scalars);
def del(parts): delpaths([path(parts)]);
def walk(change): def visit: (.[]? |= visit) | change; visit;
def nth($at): .[$at];
def nth($at; items): last(limit($at + 1; items));
def in($container): . as $key | $container | has($key);
def inside($whole): . as $part | $whole | contains($part);
def IN(candidates): . as $expected | any(candidates; . == $expected);
def IN(items; candidates): any(items; IN(candidates));
def INDEX(items; key): [items | {(key | tostring): .}] | add // {};
def INDEX(key): INDEX(.[]; key);

def to_entries: [keys_unsorted[] as $key | {$key, value: .[$key]}];
def from_entries:
  [.[] | {(.key // .Key // .name // .Name): (if has("value") then .value else .Value end)}] | add // {};
def with_entries(change): to_entries | map(change) | from_entries;

def group_by(key): _groups(map([key]));
def sort_by(key): [group_by(key)[][]];
def unique_by(key): [group_by(key)[][0]];
def unique: unique_by(.);
def min_by(key): group_by(key)[0][0];
def max_by(key): group_by(key)[-1][-1];
def min: min_by(.);
def max: max_by(.);
def reverse: [.[range(length - 1; -1; -1)]];
def _flatten($depth): [.[] | if type == "array" and $depth != 0 then _flatten($depth - 1)[] else . end];
def flatten: _flatten(-1);
def flatten($depth): if $depth < 0 then error("flatten depth must not be negative") else _flatten($depth) end;
def transpose: [range(map(length) | max // 0) as $column | map(.[$column])];
def indices($part):
  if type == "string" then _offsets($part)
  elif type == "array" and ($part | type) != "array" then .[[$part]]
  else .[$part] end;
def index($part): indices($part)[0];
def rindex($part): indices($part)[-1];
def join($separator):
  [.[] | $separator, (if . == null then "" else (booleans, numbers | tojson) // . end)] | [""] + .[1:] | add;
def tostream:
  def events($path):
    if [iterables[]] == [] then [$path, .]
    else (keys_unsorted[] as $key | .[$key] | events($path + [$key])), [$path + keys_unsorted[-1:]] end;
  events([]);

def match($regex; $flags): _matches($regex; $flags)[];
def match($regex): if $regex | type == "array" then match($regex[0]; $regex[1]) else match($regex; null) end;
def test($regex; $flags): _matches($regex; $flags) != [];
def test($regex): [match($regex)] != [];
def _named: [.captures[] | select(.name) | {(.name): .string}] | add // {};
def capture($regex; $flags): match($regex; $flags) | _named;
def capture($regex): match($regex) | _named;
def scan($regex): match($regex; "g") | if .captures == [] then .string else .captures | map(.string) end;
# The text around the matches, with the outputs of `between` for each match.
def _around($matches; between):
  . as $text
  | range($matches | length + 1) as $at
  | $text[if $at > 0 then $matches[$at - 1] | .offset + .length else 0 end:$matches[$at].offset],
    ($matches[$at] | values | between);
def splits($regex; $flags): _around(_matches($regex; $flags + "g"); empty);
def splits($regex): splits($regex; null);
def split($regex; $flags): [splits($regex; $flags)];
def sub($regex; replacement; $flags): [_around(_matches($regex; $flags); _named | first(replacement))] | add;
def sub($regex; replacement): sub($regex; replacement; null);
def gsub($regex; replacement; $flags): sub($regex; replacement; $flags + "g");
def gsub($regex; replacement): sub($regex; replacement; "g");

def @text: format("text");
def @json: format("json");
def @csv: format("csv");
def @tsv: format("tsv");
def @html: format("html");
def @uri: format("uri");
def @sh: format("sh");
def @base64: format("base64");
def @base64d: format("base64d");

def todate: strftime("%Y-%m-%dT%H:%M:%SZ");
def fromdate: strptime("%Y-%m-%dT%H:%M:%SZ") | mktime;
def todateiso8601: todate;
def fromdateiso8601: fromdate;

def env: $ENV;
def input: first(inputs, error("break"));
def debug: _warn("\(["DEBUG:", .])\n");
def stderr: _warn(tojson);
def halt: _exit(0);
def halt_error($status): _warn(strings // "\(.)\n") | _exit($status);
def halt_error: halt_error(5);
