function key = finite_key(key)
    if ~all(isfinite(key(:)))
        error('fast:nan', 'a value that is compared is NaN or infinite');
    end
end
