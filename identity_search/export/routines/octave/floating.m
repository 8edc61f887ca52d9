function x = floating(x)
    % Integer types would saturate.
    if ~isfloat(x)
        x = double(x);
    end
end
