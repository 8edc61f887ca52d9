function value = as_size(value, name)
    if ~isscalar(value) || value ~= round(value)
        error('fast:size', '%s must be an integer', name);
    end
    value = double(value);
end
