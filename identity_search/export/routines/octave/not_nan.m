function x = not_nan(x)
    if any(isnan(x(:)))
        error('fast:nan', 'a value that is compared is NaN');
    end
end
