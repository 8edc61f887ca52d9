function y = sorted_key(key)
    y = sort(finite_key(key), 1);
end
