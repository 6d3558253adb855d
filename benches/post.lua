-- Has wrk post its first argument.

---@param arguments string[]
function init(arguments)
    wrk.method, wrk.body = "POST", arguments[1]
end
