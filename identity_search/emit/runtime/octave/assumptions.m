% What the reading of a function took for granted.

function refuse_entries(x, name, no_nan, no_inf)
    if (no_nan && any(isnan(nonzeros(x)))) || (no_inf && any(isinf(nonzeros(x))))
        error('fast:entries', '%s holds NaN or Inf, which the function treats in a way of its own', name);
    end
end
