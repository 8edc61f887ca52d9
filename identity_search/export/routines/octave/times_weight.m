function result = times_weight(value, weight)
    % The product, or an error if the weight makes it overflow.
    result = weight * value;
    if all(isfinite(value(:))) && ~all(isfinite(result(:)))
        error('fast:overflow', ['a weight takes the result beyond the range of floats. ', ...
            'Write the formula with mean in place of sum to get the normalised value']);
    end
end
